"""Device batching, compiler options, memory budgets and progress callbacks."""
