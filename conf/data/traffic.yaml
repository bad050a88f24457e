# Generated descriptions of network traffic, and the order in which to serve the flows. For task=generation.
_target_: grmp.data.traffic.load
train_size: 1200 # rows shared among the clients, of 6,000
test_size: 400
validation_size: 100 # for choosing settings
server_size: 100 # rows that a defense may own
