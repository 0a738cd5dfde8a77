package yamldoc

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/model"
)

// ErrPositiveDuration is what [PositiveDuration] wants.
var ErrPositiveDuration = errors.New("want a duration above zero, such as 60s or 5m")

// CountError is what [Count] wants.
func CountError(most int) error { return fmt.Errorf("want a whole number from 1 to %d", most) }

// Parsed reads a scalar with parse, whose error says what it wants.
func Parsed[T any](v *T, parse func(string) (T, error)) Decoder {
	return func(key string, n *Node) (err error) {
		if n.Shape != Scalar {
			return ErrorAt(n.Line, "%s: want one value, not %s", key, n)
		}
		if *v, err = parse(n.Text); err != nil {
			return ErrorAt(n.Line, "%s: %s: %v", key, n, err)
		}
		return nil
	}
}

// Each reads a list of at most so many items.
func Each(most int, item Decoder) Decoder {
	return func(key string, n *Node) error {
		if n.Shape != List {
			return ErrorAt(n.Line, `%s: want a list, with "- " before each item, not %s`, key, n)
		}
		if len(n.Items) > most {
			return ErrorAt(n.Line, "%s: want at most %d", key, most)
		}
		for _, n := range n.Items {
			if err := item(key, n); err != nil {
				return err
			}
		}
		return nil
	}
}

// Text reads a scalar as it was written.
func Text(v *string) Decoder {
	return func(key string, n *Node) (err error) {
		*v, err = n.Scalar(key)
		return err
	}
}

// Choice reads one of the known words, in either case.
func Choice[T ~string](v *T, known []T) Decoder {
	return Parsed(v, func(s string) (T, error) {
		if word := T(strings.ToLower(s)); slices.Contains(known, word) {
			return word, nil
		}
		var words []string
		for _, word := range known {
			words = append(words, string(word))
		}
		return "", errors.New(Remedy(s, words))
	})
}

// Bool reads true or false, or the yes, no, on and off of older YAML.
func Bool(v *bool) Decoder {
	return Parsed(v, func(s string) (bool, error) {
		switch strings.ToLower(s) {
		case "true", "yes", "on":
			return true, nil
		case "false", "no", "off":
			return false, nil
		}
		return false, errors.New("want true or false")
	})
}

// Count reads a whole number from 1 to most.
func Count(v *int, most int) Decoder {
	return Parsed(v, func(s string) (int, error) {
		n, err := strconv.Atoi(s)
		if err != nil || n < 1 || n > most {
			return 0, CountError(most)
		}
		return n, nil
	})
}

// Duration reads a duration, which may be zero.
func Duration(v *time.Duration) Decoder {
	return Parsed(v, func(s string) (time.Duration, error) {
		if s == "0" { // it needs no unit
			return 0, nil
		}
		return model.ParseDuration(s)
	})
}

// PositiveDuration reads a duration above zero.
func PositiveDuration(v *time.Duration) Decoder {
	return Parsed(v, func(s string) (time.Duration, error) {
		d, err := model.ParseDuration(s)
		if err == nil && d == 0 {
			err = ErrPositiveDuration
		}
		return d, err
	})
}
