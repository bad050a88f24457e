"""An attack that tailors itself to any rule, of which it has a copy."""
