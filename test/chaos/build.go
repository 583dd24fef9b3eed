package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
)

// releaseCommit is what a rolling upgrade starts from.
const releaseCommit = "88fb89af14f0b7dc2cae6a52cd2d2fdc87a034c9"

// The gateways that a run builds into its scratch folder.
const (
	flawedBinary   = "flawed"
	releasedBinary = "released"
)

// build comes before the run, which may have no network to fetch modules from.
func (p plan) build(ctx context.Context, s *supervisor) (err error) {
	if p.sabotage != "" {
		err = buildFlawed(ctx, s, p.sabotage)
	}
	if slices.ContainsFunc(p.kinds, func(f fault) bool { return f.is(needsRelease) }) {
		err = errors.Join(err, buildRelease(ctx, s))
	}
	return err
}

func buildRelease(ctx context.Context, s *supervisor) error {
	source, archive := s.dir.scratch("source"), s.dir.scratch("source.tar")
	if err := s.run(ctx, "", "git", "archive", "--output", archive, releaseCommit); err != nil {
		return fmt.Errorf(`the rolling upgrade needs commit %.7s, which "git fetch --unshallow" adds to a shallow clone: %w`, releaseCommit, err)
	}
	if err := errors.Join(os.Mkdir(source, 0o700), s.run(ctx, source, "tar", "-xf", archive)); err != nil {
		return err
	}
	return s.run(ctx, source, "go", "build", "-buildvcs=false", "-o", s.dir.scratch(releasedBinary), "./cmd/gateway")
}
