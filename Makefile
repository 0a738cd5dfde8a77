.PHONY: dist docs

# The archives, the Debian packages and their checksums, in dist/.
dist:
	packaging/dist

# The pages under docs/reference.
docs:
	go run ./packaging/manual reference docs/reference
