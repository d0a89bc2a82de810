package command

import (
	"errors"
	"slices"

	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/reconcile/server"
)

// etcdFlags name an external etcd.
type etcdFlags struct{ etcd server.Etcd }

func (e *etcdFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&e.etcd.Endpoints, "etcd-endpoints", nil, "the `URLS` of an existing etcd [the embedded one]")
	flags.StringVar(&e.etcd.CAFile, "etcd-cacert", "", "the CA `FILE` that vouches for etcd")
	flags.StringVar(&e.etcd.CertFile, "etcd-cert", "", "the certificate `FILE` to show to etcd")
	flags.StringVar(&e.etcd.KeyFile, "etcd-key", "", "the key `FILE` of that certificate")
}

func (e *etcdFlags) resolve(flags *pflag.FlagSet) (server.Etcd, error) {
	switch etcd := e.etcd; {
	case flags.Changed("etcd-endpoints") && (len(etcd.Endpoints) == 0 || slices.Contains(etcd.Endpoints, "")):
		return etcd, errors.New("--etcd-endpoints has an empty URL")
	case len(etcd.Endpoints) == 0 && etcd.CAFile+etcd.CertFile+etcd.KeyFile != "":
		return etcd, errors.New("--etcd-cacert, --etcd-cert and --etcd-key need --etcd-endpoints")
	case (etcd.CertFile == "") != (etcd.KeyFile == ""):
		return etcd, errors.New("--etcd-cert and --etcd-key go together")
	default:
		return etcd, nil
	}
}
