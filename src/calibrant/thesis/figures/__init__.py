"""The figures that show results. Each gives a figure and its caption."""
