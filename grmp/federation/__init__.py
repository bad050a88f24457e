"""The round loop. It is handed an attack, a defense and a task, and alone knows who is malicious."""
