"""Tables as people save them, for text and for lists of images."""
