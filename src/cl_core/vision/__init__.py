"""Vision studies. docs/reference/plug-in-interface.md lists the names that a plug-in may import."""
