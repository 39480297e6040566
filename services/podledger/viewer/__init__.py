"""The role that keeps decisions in an indexed file, and answers questions from it."""
