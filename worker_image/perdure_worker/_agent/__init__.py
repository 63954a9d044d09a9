"""The agent: claims a task, runs its step as a child process, keeps the lease alive, and reports."""
