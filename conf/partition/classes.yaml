# Each client holds all the rows of one class.
_target_: grmp.data.partitions.classes
