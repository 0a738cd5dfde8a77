package scenario

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

func parseSeed(s string) (uint64, error) {
	seed, err := strconv.ParseUint(s, 10, 64)
	if err != nil {
		return 0, errors.New("want a whole number from 0 up, of at most 19 digits")
	}
	return seed, nil
}

func parseName(s string) (string, error) {
	if strings.TrimSpace(s) == "" || utf8.RuneCountInString(s) > 64 || strings.ContainsFunc(s, unicode.IsControl) {
		return "", errors.New("want from 1 to 64 characters on one line, such as alpha")
	}
	return s, nil
}

func durationIn(v *time.Duration, least, most time.Duration) yamldoc.Decoder {
	return func(key string, n *yamldoc.Node) error {
		err := yamldoc.Duration(v)(key, n)
		if err == nil && (*v < least || *v > most) {
			return yamldoc.ErrorAt(n.Line, "%s: %s: want from %s to %s", key, n, model.FormatDuration(least), model.FormatDuration(most))
		}
		return err
	}
}

// shareIn reads 0.05 or 5%, and all or none.
func shareIn(v *float64, least, most float64) yamldoc.Decoder {
	return yamldoc.Parsed(v, func(s string) (float64, error) {
		switch s = strings.ToLower(s); s {
		case "all":
			s = "1"
		case "none":
			s = "0"
		}
		if digits, ok := strings.CutSuffix(s, "%"); ok {
			s = strings.TrimSpace(digits) + "e-2" // dividing would round twice
		}
		if share, err := strconv.ParseFloat(s, 64); err == nil && share >= least && share <= most {
			return share, nil
		}
		return 0, fmt.Errorf("want a share from %g%% to %g%%, written as 0.25 or 25%%", 100*least, 100*most)
	})
}
