"""The one migration of tables: from format 1, which had neither settings nor some columns."""
