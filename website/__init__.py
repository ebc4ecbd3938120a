"""Builds the manual as a site, and draws its pictures."""
