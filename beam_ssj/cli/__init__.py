"""The command: flags that jobs share, dispatch, progress and the summary."""
