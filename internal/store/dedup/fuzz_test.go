package dedup

import (
	"errors"
	"net/url"
	"testing"
)

func FuzzRedisURL(f *testing.F) {
	f.Add("redis+sentinel://user:p%40ss@host/master/2?addr=b:1&sentinel_password=other")
	f.Add("rediss+cluster://:secret@host:6379?addr=b:6379")
	f.Add("redis://:secret@host/x")
	f.Fuzz(func(t *testing.T, text string) {
		address, err := url.Parse(text)
		if err != nil {
			return
		}
		if err := CheckRedisURL(*address); err != nil && !errors.Is(err, errServerURL) && !errors.Is(err, errClusterURL) && !errors.Is(err, errSentinelURL) {
			t.Errorf("the error may quote the password: %v", err)
		}
		address.Scheme = "redis"
		password, _ := address.User.Password()
		if o, err := parseSentinelURL(*address); err == nil && (o.Password != password || o.SentinelPassword != address.Query().Get("sentinel_password")) {
			t.Errorf("%q gives Redis the password %q, and its sentinels %q", text, o.Password, o.SentinelPassword)
		}
	})
}
