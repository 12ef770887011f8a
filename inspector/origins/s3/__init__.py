"""The S3 origin. boto3 is an extra, and is imported only for the first request."""
