package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/model"
)

func (a *app) siteCommand() *cobra.Command {
	cmd := group(&cobra.Command{Use: "site", Short: "Add, list, check, log in to, teach and remove sites"})
	cmd.AddCommand(a.siteAddCommand(), a.siteDescribeCommand(), a.siteListCommand(), a.siteCheckCommand(), a.siteLoginCommand(), a.siteImportCommand(), a.siteRemoveCommand())
	return cmd
}

func completeSites(*cobra.Command, []string, string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	_, settings, _ := loadSettings()
	for _, s := range settings.Sites {
		if s.Group != "" && !slices.Contains(names, s.Group) {
			names = append(names, s.Group)
		}
		names = append(names, s.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// findSites returns the settings of a site, or of the machines of a pool.
func findSites(name string) (home.Home, []config.Site, error) {
	h, settings, err := loadSettings()
	sites := settings.Called(name)
	if err == nil && len(sites) == 0 {
		names, _ := completeSites(nil, nil, "")
		err = model.Invalidf("there is no site %q; want one of %s", name, strings.Join(names, ", "))
	}
	return h, sites, err
}

// findSite is findSites for a command that takes one machine at a time.
func findSite(name string) (home.Home, config.Site, error) {
	h, sites, err := findSites(name)
	if err != nil {
		return h, config.Site{}, err
	}
	if sites[0].Name != name {
		err = model.Invalidf("%s is a pool; name one of its machines, such as %s", name, sites[0].Name)
	}
	return h, sites[0], err
}

// trouble says what is wrong with a site that is not up, and what to do.
func trouble(s client.Site) string {
	remedy := fmt.Sprintf("mend that, then run berth site check %s", s.Name)
	switch model.SiteState(s.State) {
	case model.SiteNeedsLogin:
		return fmt.Sprintf("%s needs a login (%s); run berth site login %[1]s", s.Name, orZero(s.Reason))
	case model.SiteUntried:
		return s.Name + " has not answered yet"
	case model.SiteUnreachable:
		if s.SSH != nil {
			remedy = fmt.Sprintf("see that ssh %s works, then run berth site check %s", *s.SSH, s.Name)
		}
	default:
	}
	return fmt.Sprintf("%s is %s (%s); %s", s.Name, s.State, orZero(s.Reason), remedy)
}
