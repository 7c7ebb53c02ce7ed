"""Weir on loopback: the shipped module and zips, deployed to an emulated AWS."""
