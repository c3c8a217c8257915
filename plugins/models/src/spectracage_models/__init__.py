"""Built-in models and adapters for other libraries."""
