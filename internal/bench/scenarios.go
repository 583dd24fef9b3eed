package main

// scenario fills a queue of its own and then empties it, and measures each half.
type scenario struct {
	name string
	run  func(b *bench, queue string) (in, out result, err error)
}

var scenarios = []scenario{
	{"bare-amqp", (*bench).bare},
	{"gateway", setup{}.run},
}
