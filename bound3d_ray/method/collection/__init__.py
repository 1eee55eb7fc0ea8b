"""Names a scene's patches from its clicks and from what its collection shows. Start at judge.py."""
