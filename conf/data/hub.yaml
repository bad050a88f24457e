# Any text classification data set on the Hugging Face hub.
_target_: grmp.data.hub.load
name: null # OWNER/NAME, or a folder laid out like a hub data set
subset: null # for a data set with several configurations
revision: null # a branch, tag or commit
train_split: train
test_split: auto # auto: test, or else validation; null: test rows are drawn from train_split too
text_column: null # a name, a position from 1, or a list of them; null: found
label_column: null # a name or a position; null: found
client_column: null # assigns rows to clients, with partition=column
pair: true # two text columns are encoded as a pair; false: joined by a space, as three or more are
unlabelled: null # labels whose rows are left out and counted, such as [-1]; null: -, ?, n/a and NaN
skip_incomplete: false # leave out and count rows with an empty text, label or client, instead of stopping
train_size: null # rows shared among the clients; null: all that the other splits leave
test_size: null # null: all the separate test rows, or else 20% of the rows, at most 10,000
validation_size: null # for choosing settings; null: 5% of the rows, at most 500
server_size: null # rows that a defense may own; null: 5% of the rows, at most 500
