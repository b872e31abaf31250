"""Text studies. A plug-in may import the modules here, and none of the folders."""
