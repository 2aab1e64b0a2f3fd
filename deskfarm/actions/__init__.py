"""Reading and writing an agent's actions as text. Nothing here runs one."""
