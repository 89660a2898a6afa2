package lke_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

const minimalConfig = "[global]\nlinode-token = t0ken\nlke-cluster-id = 1\n"

func fixture(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(data)
}

func resolved(t *testing.T, config lke.Config) string {
	data, err := json.Marshal(config)
	require.NoError(t, err)
	return string(data)
}

func tokenOf(t *testing.T, config lke.Config) string {
	token, err := config.Token()
	require.NoError(t, err)
	return token
}

func TestEverySpellingReadsTheSame(t *testing.T) {
	for _, name := range []string{"cloud-config", "cloud-config-pools"} {
		checkEverySpelling(t, fixture(t, name+".ini"), fixture(t, name+".json"))
	}
}

func checkEverySpelling(t *testing.T, original, want string) {
	rewrite := func(pattern, replacement string) string {
		return regexp.MustCompile("(?m)"+pattern).ReplaceAllString(original, replacement)
	}
	upper := regexp.MustCompile(`(?m)^[a-z-]+ =|^\[.*|true|:[A-Za-z]+$|ext4`).ReplaceAllStringFunc(original, strings.ToUpper)
	for name, text := range map[string]string{
		"as it is":          original,
		"BOM and CRLF":      "\ufeff" + rewrite(`\n`, "\r\n"),
		"no final newline":  strings.TrimSpace(original),
		"no spaces":         rewrite(` = `, "="),
		"stray spaces":      rewrite(`^(.*) = (.*)$`, "\t $1\t=\u00a0 $2 \t"),
		"spaces in headers": rewrite(`^\[(.*)\]`, " [ $1 ] "),
		"tight header":      rewrite(`nodegroup "`, `nodegroup"`),
		"bare header":       rewrite(`nodegroup "(.*)"`, `nodegroup $1`),
		"double quotes":     rewrite(` = ([^"\n]*)$`, ` = "$1"`),
		"single quotes":     strings.ReplaceAll(rewrite(` = ([^"\n]*)$`, ` = '$1'`), `"`, `'`),
		"comments":          rewrite(`$`, ` ; it's = "odd`),
		"hash comments":     rewrite(`$`, `# [global]`),
		"Latin-1 comments":  "; caf\xe9\n" + strings.ReplaceAll(original, "\n", " # caf\xe9\n"),
		"upper case":        upper,
		"right spelling":    rewrite(`defaut`, "default"),
		"agreeing repeats":  original + rewrite(`^disk.*`, ""),
		"empty values":      original + "max-size =\nlabel =\n[global]\ndo-not-import-pool-id = ,\n",
	} {
		config, err := lke.ParseConfig([]byte(text))
		require.NoError(t, err, name)
		require.JSONEq(t, want, resolved(t, config), name)
		require.Equal(t, "0123456789abcdef", tokenOf(t, config), name)
	}
}

func TestAStrayByteInACommentLeavesValuesAlone(t *testing.T) {
	config, err := lke.ParseConfig([]byte(minimalConfig + "pool-tag = café ; caf\xe9"))
	require.NoError(t, err)
	require.Equal(t, "café", config.PoolTag)
}

func TestDefaults(t *testing.T) {
	config, err := lke.ParseConfig([]byte(minimalConfig + `[nodegroup "a"]`))
	require.NoError(t, err)
	require.Equal(t, nodegroup.Limits{Min: 1, Max: 254}, config.DefaultLimits)
	require.Equal(t, config.DefaultLimits, config.Groups["a"].Limits)
	require.Equal(t, "trimtab", config.PoolTag)
	require.False(t, config.OnlyOwnedPools)
}

func TestEachFaultNamesItsLineAndKey(t *testing.T) {
	const group = "[nodegroup \"a\"]\n"
	for extra, want := range map[string]string{
		"colour = red":                          "4: colour: unknown key in [global]",
		"min-size = 1":                          "4: min-size: unknown key in [global]",
		"[globals]\nwhatever = 1":               "4: globals: unknown section",
		"[global \"a\"]":                        "4: global: unknown section",
		"[nodegroup]":                           "4: nodegroup: needs a Linode type",
		"[nodegroup \"a]\nmin-size = 1":         "4: a section header must look like",
		"[global] pool-tag = abc":               "4: a section header must look like",
		"only-owned-pools":                      "4: expected key = value",
		"pool-tag = \"open":                     "4: pool-tag: a quote is not closed",
		"pool-tag = caf\xe9":                    "4: pool-tag: is not valid text: save as UTF-8",
		"pool-tag\xa0= abc":                     "4: the key is not valid text: save as UTF-8",
		"[nodegroup\xa0\"a\"]":                  "4: the section header is not valid text: save as UTF-8",
		"pool-tag = ab":                         "4: pool-tag: must be 3 to 50",
		"pool-tag = trimtab.dev/order/v1/a":     "4: pool-tag: tags that begin with",
		"only-owned-pools = perhaps":            "4: only-owned-pools: must be true or false",
		"lke-cluster-id = 2":                    "4: lke-cluster-id: conflicts with the value on line 3",
		"linode-token = other":                  "4: linode-token: conflicts with the value on line 2",
		"linode-token-file = f":                 "4: linode-token-file: conflicts with linode-token",
		"do-not-import-pool-id = 1 2":           "4: do-not-import-pool-id: must be a pool's number",
		"defaut-min-size-per-linode-type = 0":   "4: defaut-min-size-per-linode-type: must be a whole number from 1",
		"defaut-min-size-per-linode-type = 300": "4: the minimum of 300 (defaut-min-size-per-linode-type) is above the maximum of 254 (the default)",
		"defaut-max-size-per-linode-type = 3\ndefault-max-size-per-linode-type = 4": "5: default-max-size-per-linode-type: conflicts",
		"adopt-pools = true":                                      "4: adopt-pools: must be all, or pools' numbers",
		"adopt-pools = ALL\nadopt-pools = 5":                      "5: adopt-pools: conflicts",
		"[pool \"web\"]\nmin-size = 1":                            "4: pool: needs a pool's number",
		"[pool 5]\nmin-size = 0":                                  "5: min-size: the minimum must be above 0, as an adopted pool is never emptied",
		"[pool 5]\nmin-size = 101":                                "5: the minimum of 101 (min-size) is above the maximum of 100 (the default)",
		"[pool 5]\ntaint = a:NoSchedule":                          "5: taint: unknown key in a [pool] section",
		"[nodegroup pool-5]\ntype = a":                            "4: nodegroup: the group's name has the form that is reserved",
		"[nodegroup a-name-that-is-too-long-for-a-tag]\ntype = a": "4: nodegroup: a named group's name must",
		group + "type = Linode 4GB":                               "5: type: must be a Linode type",
		group + "min-size = -1":                                   "5: min-size: must be a whole number from 0",
		group + "max-size = 0":                                    "5: max-size: must be a whole number from 1",
		group + "max-size = 2.0":                                  "5: max-size: must be a whole number",
		group + "max-size = 99999999999999999999":                 "5: max-size: must be a whole number",
		group + "min-size = 3\nmax-size = 2":                      "6: the minimum of 3 (min-size) is above the maximum of 2 (max-size)",
		group + "label = team":                                    "5: label: must look like key=value",
		group + "label = a=1,b=2":                                 "5: label: the value must be",
		group + "label = a b=1":                                   "5: label: the key must be",
		group + "label = a=1\nlabel = a=2":                        "6: label: conflicts",
		group + "taint = a=1":                                     "5: taint: must look like",
		group + "taint = a=1:Never":                               "5: taint: the effect must be",
		group + "taint = a=1:NoExecute\ntaint = a:NoExecute":      "6: taint: conflicts",
		group + "disk = zfs:1":                                    "5: disk: the type must be",
		group + "disk = ext4:1Gi":                                 "5: disk: must be a type and a size",
		group + "resource = cpu=9":                                "5: resource: the name must be",
		group + "resource = a.b/c=1e999999999":                    "5: resource: must be a name and an amount",
		group + "resource = a.b/c=-1":                             "5: resource: the amount may not be negative",
	} {
		_, err := lke.ParseConfig([]byte(minimalConfig + extra))
		require.ErrorContains(t, err, "cloud-config:"+want)
		require.NotContains(t, err.Error(), "\n", "one fault is one message")
	}
}

func TestAllFaultsAreReportedAtOnce(t *testing.T) {
	t.Setenv("LINODE_TOKEN", "")
	_, err := lke.ParseConfig([]byte("a = 1\n[global]\nb = 1\n[nodegroup \"t\"]\nmin-size = 999\nmax-size2 = 1"))
	require.EqualError(t, err, `cloud-config: lke-cluster-id: is required in [global]
cloud-config: linode-token: is required in [global], unless linode-token-file or LINODE_TOKEN is set
cloud-config:1: a: comes before any section: put [global] above it
cloud-config:3: b: unknown key in [global]
cloud-config:5: the minimum of 999 (min-size) is above the maximum of 254 (the default)
cloud-config:6: max-size2: unknown key in a [nodegroup] section`)

	_, err = lke.ParseConfig([]byte(minimalConfig + strings.Repeat("nonsense\n", 1000)))
	require.ErrorContains(t, err, "and 950 more problems")
	_, err = lke.ParseConfig([]byte(minimalConfig + strings.Repeat("\n", 1<<20)))
	require.ErrorContains(t, err, "the limit is 1 MiB")
}

func TestWhereTheTokenComesFrom(t *testing.T) {
	t.Setenv("LINODE_TOKEN", "from-env\n")
	dir := t.TempDir()
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	load := func(line string) (lke.Config, error) {
		write("config", "[global]\nlke-cluster-id = 1\n"+line)
		return lke.LoadConfig(filepath.Join(dir, "config"))
	}
	_, err := load("linode-token-file = token")
	require.ErrorContains(t, err, "config:3: linode-token-file: cannot be read: no such file")

	write("token", "from-file\n")
	for line, want := range map[string]string{"": "from-env", "linode-token = from-config": "from-config", "linode-token-file = token": "from-file"} {
		config, err := load(line)
		require.NoError(t, err)
		require.Equal(t, want, tokenOf(t, config))
		require.NotContains(t, resolved(t, config)+fmt.Sprintf("%v %+v %#v", config, config, config), want)
	}

	config, err := load("linode-token-file = token")
	require.NoError(t, err)
	write("token", "rotated")
	require.Equal(t, "rotated", tokenOf(t, config))
}

func TestAMisplacedTokenIsNotQuoted(t *testing.T) {
	token := strings.Repeat("abcdef01", 8)
	for _, line := range []string{
		"%s", "linode-token: %s", "linode-token %s=", "%s = 1", "token = %s", `linode-token = "%s`, "linode-token = Bearer %s",
		"[%s]", `[nodegroup "%s"]`, "lke-cluster-id = %s", "pool-tag = %s", "linode-token-file = %s", "do-not-import-pool-id = %s",
		"adopt-pools = %s", `[pool "%s"]`, "[nodegroup \"a\"]\ntype = %s",
		"[nodegroup \"a\"]\nlabel = a=%s", "[nodegroup \"a\"]\ntaint = a:%s",
	} {
		_, err := lke.ParseConfig(fmt.Appendf(nil, "[global]\n"+line, token))
		require.Error(t, err)
		require.NotContains(t, err.Error(), token[:16], line)
	}
}

func TestAConfigFilledInByAProgramIsChecked(t *testing.T) {
	cloud := fake.NewLKE(fake.LKEOptions{})
	_, err := cloud.Provider(lke.Config{PoolTag: "x", Groups: map[string]lke.GroupConfig{small: {
		Limits: nodegroup.Limits{Min: 2}, Labels: map[string]string{"": ""}, Taints: []corev1.Taint{{Key: "k"}}, Disks: []pool.Disk{{}},
	}}})
	for _, field := range []string{"PoolTag", `Groups["g6-standard-2"].Limits`, ".Labels", ".Taints", ".Disks"} {
		require.ErrorContains(t, err, field)
	}
	_, err = cloud.Provider(lke.Config{ClusterID: 5})
	require.ErrorContains(t, err, "the config is for cluster 5")
	_, err = lke.NewProvider(lke.Config{ClusterID: 5}, lke.Options{})
	require.ErrorContains(t, err, "token is required")
}
