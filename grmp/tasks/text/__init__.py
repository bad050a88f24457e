"""Text classification with a Hugging Face model."""
