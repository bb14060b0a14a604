"""What is built on the models' public methods: assessment, the report and the answers of `morgan predict`."""
