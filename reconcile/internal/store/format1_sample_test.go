package store

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// writeFormat1 makes up a cluster that has every field of every record. Version 1 has expired.
func writeFormat1(t *testing.T) {
	everyArgument := new(schema.Spec)
	succeed(t, json.Unmarshal(must(os.ReadFile("../../../config/testdata/every_argument.json"))(t), everyArgument))
	live := schema.NewSpec()
	live.Cluster.Name, live.Cluster.KeepFinished = "sample", schema.Duration(100*365*24*time.Hour)
	live.Cluster.KeepUsage = live.Cluster.KeepFinished
	live.Canonicalize()
	sample := contents{Specs: map[string]any{}, Authority: sampleAuthority(t), State: &State{
		Cluster: "RESTORED", Origin: "ORIGIN", NextJob: 12,
		Live:  Version{Number: 3, AppliedAt: noon, AppliedBy: "ada", Spec: live},
		Nodes: sampleNodes(), Jobs: sampleJobs(everyArgument.Jobs["train"]), Tokens: sampleTokens(),
		Receipts: []Receipt{{Key: "apply", Digest: []byte{1}, At: noon, Version: 3}, {Key: "submit", Digest: []byte{2}, At: noon, FirstJob: 11}},
		Mix: &schema.Mix{Due: 20, Demands: []schema.Demand{{
			Resources: schema.Amount{schema.GPU: 500}, Pool: "a100", Weight: 16,
			Require: []schema.Condition{{Operator: schema.Not, Terms: []schema.Condition{
				{Operator: schema.Equal, Attribute: "rack", Operands: []schema.Operand{{Kind: schema.TextOperand, Text: "r1"}}},
			}}},
		}}},
		GitSync: GitSync{
			Repo: "https://git.example/cluster.git", Ref: "main", Path: "lab", Interval: schema.Duration(time.Minute),
			Commit: strings.Repeat("a", 40), Subject: "Grow", State: "refused", Message: "it would evict a job", Since: noon,
		},
	}}
	sample.addVersion(Version{
		Number: 2, AppliedAt: noon, AppliedBy: "ann", Message: "Größer", Commit: strings.Repeat("b", 40), Added: 3, Changed: 2, Destroyed: 1, Spec: everyArgument,
	})
	sample.addVersion(sample.Live)
	sample.Paged = someCharges(0, 3)
	sample.Paged[1].Evicted = true
	sample.Ledger = Ledger{Since: Milliseconds(noon.UnixMilli()) - 1, Pages: []Milliseconds{sample.Paged[2].End}, Recent: [][]Charge{someCharges(3, 2), someCharges(5, 1)}}
	expectEveryField(t, sample)
	succeed(t,
		os.WriteFile(format1Backup, fileOf(t, &Backup{TakenAt: noon, records: sample.records(t)}), 0o644),
		os.WriteFile(format1Contents, append(must(json.MarshalIndent(sample, "", "  "))(t), '\n'), 0o644))
}

func (c *contents) records(t *testing.T) values {
	var batch Batch
	put(&batch, identityKey, identityRecord{c.Cluster, c.Origin})
	put(&batch, authorityKey, c.Authority)
	batch.SetNextJob(c.NextJob)
	batch.PutGitSync(c.GitSync)
	batch.PutMix(c.Mix)
	for _, version := range c.Versions {
		batch.PutVersion(version)
	}
	for _, node := range c.Nodes {
		batch.PutNode(node)
	}
	for _, job := range c.Jobs {
		batch.putWhole(job)
		batch.PutReserved(&job, 0)
	}
	for _, token := range c.Tokens {
		batch.PutToken(token)
	}
	for _, receipt := range c.Receipts {
		batch.PutReceipt(receipt)
	}
	put(&batch, ledgerKey, ledgerRecord{c.Ledger.Since})
	ledger := new(Ledger)
	batch.putPage(ledger, c.Paged)
	for _, charges := range c.Ledger.Recent {
		batch.AddCharges(ledger, charges)
	}
	succeed(t, batch.err)
	return batch.writes
}

// sampleAuthority has a key of zeros, which is no secret.
func sampleAuthority(t *testing.T) Authority {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "sample"}, NotBefore: time.Unix(0, 0), NotAfter: noon.AddDate(1000, 0, 0),
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true,
	}
	return Authority{must(x509.CreateCertificate(nil, template, template, key.Public(), key))(t), must(x509.MarshalPKCS8PrivateKey(key))(t)}
}

func sampleTokens() (tokens []Token) {
	for _, role := range []string{"admin", "operator", "viewer", "user", "node", "join"} {
		token := Token{
			Hash: TokenHash(fmt.Sprintf("%x", sha256.Sum256([]byte("cctl_sample-"+role)))), Name: "ann", Role: role, CreatedAt: noon, CreatedBy: "ada",
		}
		switch role {
		case "user":
			token.Groups = []schema.GroupName{"ml"}
		case "node":
			token.Name = "n1"
		case "join":
			token.Hosts, token.ExpiresAt = []schema.HostPattern{"gpu-[01-16]"}, noon.Add(time.Hour)
		}
		tokens = append(tokens, token)
	}
	slices.SortFunc(tokens, func(a, b Token) int { return strings.Compare(string(a.Hash), string(b.Hash)) })
	return tokens
}

func sampleNodes() []Node {
	machine := schema.Amount{schema.CPU: 8000, schema.Memory: 64 << 30}
	return []Node{
		{Agent: "AGENT1", Instance: "INSTANCE1", Faults: map[schema.DeviceID]FaultMark{"GPU-b": 2}, Cleared: map[schema.DeviceID]FaultMark{"GPU-b": 1}, Node: schema.Node{
			Name: "n1", Address: "n1.example", Resources: machine, Attributes: schema.Attributes{"rack": "r1"},
			Devices: []schema.Device{
				{Type: schema.GPU, ID: "GPU-a", Healthy: true, NUMANode: new(0), Group: "g", Path: "/dev/nvidia0", Major: new(195), Minor: new(0), BusID: "0000:65:00.0"},
				{Type: schema.GPU, ID: "GPU-b", Index: 1, Reason: "it fell off the bus", Lost: true, ECCErrors: true, Xids: []int{79}},
				{Type: "nec.com/ve", ID: "ve0", Healthy: true},
			},
			GPULinks:    [][]schema.Link{{schema.LinkUnknown, schema.LinkNVLink}, {schema.LinkNVLink, schema.LinkUnknown}},
			Confinement: schema.Confinement{Mechanism: schema.CgroupV2, Memory: true, CPU: true, Devices: true},
		}},
		{Agent: "AGENT2", Node: schema.Node{
			Name: "n2", Resources: machine, Lost: true, Drain: &schema.Drain{By: "ada", At: noon, Reason: "a fan"},
			Confinement: schema.Confinement{Mechanism: schema.ProcessGroups, Reason: "the agent is not root"},
		}},
		{Node: schema.Node{Name: "s1", Simulated: true, Resources: machine}},
	}
}

func sampleJobs(everyArgument schema.JobSpec) []schema.Job {
	running, stopping, failed, waiting := newJob(8, 1), newJob(9, 1), newJob(10, 1), newJob(11, 0)
	running.Spec.Queue, stopping.Spec.Queue, waiting.Spec.Queue = "default", "default", "default"
	attempt := &running.Tasks[0].Attempt
	earlier := *attempt
	earlier.Exit = &schema.Exit{Kind: schema.ExitLost, Message: "its node was restarted", At: noon}
	running.Tasks[0].Earlier = []schema.Attempt{earlier}
	attempt.Number, attempt.StartedAt, attempt.TimeLimit = 2, noon, schema.Duration(time.Hour)
	stopping.Tasks[0].State = schema.TaskStopping
	stopping.Tasks[0].Attempt.Stop = &schema.Stop{Cause: schema.StopEvicted, Message: "for job 11", At: noon, Grace: schema.Duration(time.Minute), For: 11}

	failed.Spec, failed.Declared, failed.ByAdmin = everyArgument, true, true
	failed.Verdict, failed.Message, failed.EndedAt = schema.JobFailed, "out of memory", noon
	failed.Tasks = []schema.Task{{State: schema.TaskFailed, Attempt: schema.Attempt{
		Number: 4, PlacedAt: noon, StartedAt: noon, Exit: &schema.Exit{Kind: schema.ExitOwn, Code: 137, OutOfMemory: true, At: noon},
		Allocation: schema.Allocation{
			Node: "n1", Resources: schema.Amount{schema.GPU: 1000}, GPUs: []schema.GPUSlot{{ID: "GPU-b", Index: 1}},
			Devices: map[schema.Resource][]schema.DeviceID{"nec.com/ve": {"ve0"}}, Ports: map[schema.PortName]schema.Port{"http": 8080}, MasterPort: 20000,
		},
	}, Restarts: 2, Streak: 1, Misplacements: 1, NotBefore: noon}, {Index: 1, State: schema.TaskCancelled, Attempt: earlier}}

	waiting.Spec.Replicas, waiting.Reservation, waiting.Evictions = reservedPerPage+1, schema.Claim, 1
	waiting.Reserved = slices.Repeat([]schema.Allocation{attempt.Allocation}, waiting.Spec.Replicas)
	waiting.Reserved[0].MasterPort = 20001
	return []schema.Job{running, stopping, failed, waiting}
}

// expectEveryField fails on a field that the sample never sets. Specs come whole from the language's tests.
func expectEveryField(t *testing.T, sample contents) {
	isSet := map[string]bool{"Node.BusyPorts": true, "Node.Unavailable": true, "Node.OwnerlessMemory": true, "Node.Providers": true} // Never stored.
	var visit func(reflect.Value)
	visit = func(value reflect.Value) {
		switch kind := value.Kind(); {
		case kind == reflect.Pointer && !value.IsNil():
			visit(value.Elem())
		case kind == reflect.Slice:
			for index := range value.Len() {
				visit(value.Index(index))
			}
		case kind == reflect.Struct && !slices.Contains([]string{"Time", "Spec", "JobSpec"}, value.Type().Name()):
			for field, content := range value.Fields() {
				name := value.Type().Name() + "." + field.Name
				isSet[name] = isSet[name] || !content.IsZero()
				visit(content)
			}
		}
	}
	visit(reflect.ValueOf(sample))
	for name, set := range isSet {
		if !set {
			t.Errorf("the sample never sets %s", name)
		}
	}
}
