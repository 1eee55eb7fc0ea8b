"""Views and clouds to boundary evidence: the Boundary Illumination Module (BIM)."""
