"""pnpm's store."""
