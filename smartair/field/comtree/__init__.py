"""COMTree, the constrained online model tree of Humml et al. (Flow, 2023)."""
