"""What the model does differently for ARM, beyond the modes that `Processor` keeps."""
