"""The model test: seeded random histories of a platform on a real control plane. docs/development.md describes it."""
