"""Methods that fine-tune on each task, and merge the changes of the weights."""
