version: "0.2.0"
description: Seals sensor readings so that only their owner can read them.
license: Apache-2.0
dependencies:
  idf: ">=5.1"
