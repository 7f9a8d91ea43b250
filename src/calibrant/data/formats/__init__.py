"""From a file's bytes to a sheet or to arrays, whatever they are for."""
