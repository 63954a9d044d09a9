"""The step kind `copy`. It works in $PERDURE_FILES, where the agent loads and saves the file."""
