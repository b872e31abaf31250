"""One job on several devices. On one device, all of this does nothing.

Every rank runs the whole step with the same seeds, so all have the same batches, buffers and losses. Only the passes
through a network are divided, by rows, and their outputs are joined again before a loss sees them.
"""
