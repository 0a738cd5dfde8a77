package text

import "strings"

// Suggest returns the known name that word is most likely a misspelling of, or "" if none is near.
// Case is ignored, and ties go to the earlier name.
func Suggest(word string, known []string) string {
	w := []rune(strings.ToLower(word))
	best, limit := "", min(max(len(w)/3, 1), 3)
	for _, name := range known {
		n := []rune(strings.ToLower(name))
		if max(len(w)-len(n), len(n)-len(w)) > limit {
			continue
		}
		// Edits that replace the whole word show no likeness.
		if d := distance(w, n); d <= limit && d < len(w) {
			best, limit = name, d-1
		}
	}
	return best
}

// distance counts the slips that turn a into b: a letter added, missed or changed, or two swapped.
func distance(a, b []rune) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					d[i][j] = min(d[i][j], 1+d[i-2][j-2])
				}
			}
		}
	}
	return d[len(a)][len(b)]
}
