package main

import "math/rand/v2"

func inMood(m mood) injection {
	return func(w *world, _ *rand.Rand) (func() error, error) {
		w.receiver.set(m)
		return func() error { w.receiver.set(flaky); return nil }, nil
	}
}

func stopRedis(w *world, _ *rand.Rand) (func() error, error) {
	w.redis.Kill()
	return w.redis.Start, nil
}

func cut(w *world, _ *rand.Rand) (func() error, error) {
	for _, proxy := range w.routes.Proxies {
		proxy.Cut()
	}
	return itself, nil
}

func silence(w *world, _ *rand.Rand) (func() error, error) {
	for _, proxy := range w.routes.Proxies {
		proxy.Silence()
	}
	return itself, nil
}
