# Your own labelled texts.
_target_: grmp.data.custom.load
path: null # a CSV, TSV, JSON, JSON Lines, Parquet or fastText file
test_path: null # null: test rows are drawn from path too
text_column: null # a name, a position from 1, or a list of them; null: found
label_column: null # a name or a position; null: found
client_column: null # assigns rows to clients, with partition=column
pair: true # two text columns are encoded as a pair; false: joined by a space, as three or more are
unlabelled: null # labels whose rows are left out and counted, such as [-1]; null: -, ?, n/a and NaN
skip_incomplete: false # leave out and count rows with an empty text, label or client, instead of stopping
encoding: utf-8-sig # UTF-8, with or without a byte-order mark
separator: null # one character, or tab; null: found
header: null # true, false or its row number; null: found
train_size: null # rows shared among the clients; null: all that the other splits leave
test_size: null # null: all the separate test rows, or else 20% of the rows, at most 10,000
validation_size: null # for choosing settings; null: 5% of the rows, at most 500
server_size: null # rows that a defense may own; null: 5% of the rows, at most 500
