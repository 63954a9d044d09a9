"""Files: which ones a namespace has, who holds them, and the stores that keep their bytes."""
