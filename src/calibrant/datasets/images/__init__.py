"""Images, from their publishers' files or from a folder of your own. See docs/images.md."""
