"""What every process on the host uses: cancellation, retries, files, logs and the network."""
