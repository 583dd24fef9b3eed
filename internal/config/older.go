package config

import (
	"fmt"
	"slices"

	"github.com/hopgate/hopgate/internal/model"
)

// LoadChange reads today's routes file, and an older copy to compare it with.
//
// Such a copy seldom has its secrets beside it, and may be in any folder. So it also has the
// variables of today's .env, its stores are relative to today's file, and whatever is still
// unset gets the same stand-in in both.
func LoadChange(oldPath, path string, options Options) (old, today *model.Routes, err error) {
	options.standIns = map[string]string{}
	if today, err = Load(path, options); err != nil {
		return nil, nil, err
	}
	options.StandIns, options.copyOf = true, path
	if old, err = Load(oldPath, options); err != nil {
		return nil, nil, err
	}
	for _, file := range old.Included {
		if slices.ContainsFunc(today.Included, func(other string) bool { return isSameFile(file, other) }) {
			return nil, nil, fmt.Errorf(`%s includes %s, which is one of today's files; --from needs a copy of the whole older tree, such as "git worktree add ../old HEAD~1" makes`, oldPath, file)
		}
	}
	return old, today, nil
}
