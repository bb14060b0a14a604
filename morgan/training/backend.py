"""Import TensorFlow and Keras quietly. They take seconds, so only code that needs them imports this."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import keras
import tensorflow as tf

# Each trained model traces its own search once, which TensorFlow mistakes for one function being retraced.
tf.get_logger().addFilter(lambda record: "retracing" not in record.getMessage())

__all__ = ["keras", "tf"]
