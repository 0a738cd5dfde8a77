package text

import "strings"

// Inert keeps a spreadsheet from taking a cell for a formula.
func Inert(cell string) string {
	if strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
		return "'" + cell
	}
	return cell
}
