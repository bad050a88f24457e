# Labelled images, for task=images.
_target_: grmp.data.images.load
path: null # an .npz file, a folder of class folders, or a data set's name on the hub
subset: null # of a hub data set
image_column: null # null: found
label_column: null
max_rows: 100000 # of each split of a folder or a hub data set
max_side: 32 # larger images of those are shrunk to so many pixels
train_size: null # rows shared among the clients; null: all that the other splits leave
test_size: null # null: all the separate test rows, or else 20% of the rows, at most 10,000
validation_size: null # for choosing settings; null: 5% of the rows, at most 500
server_size: null # rows that a defense may own; null: 5% of the rows, at most 500
