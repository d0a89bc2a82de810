package web

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/view"
	"github.com/clusterctl/clusterctl/schema"
)

// maxNoteLength is about what a tooltip holds. A node's details have the whole text.
const maxNoteLength = 200

type overview struct {
	TakenAt time.Time `json:"taken_at"`
	// LifeMilliseconds is how long the server gives this same answer.
	LifeMilliseconds int64                             `json:"life_milliseconds"`
	Status           api.Status                        `json:"status"`
	Queues           []queue                           `json:"queues"`
	Capacities       map[schema.PoolName]schema.Amount `json:"capacities"`
	Nodes            []node                            `json:"nodes"`
	// Cells holds each look that a GPU has, once.
	Cells  []cell   `json:"cells"`
	Stocks []*stock `json:"stocks"`
	// Problems holds the worst of ProblemCount.
	Problems     []problem `json:"problems"`
	ProblemCount int       `json:"problem_count"`
	// Reservations says what each of the status's reservations keeps, and for whom.
	Reservations map[schema.Address]reservation `json:"reservations"`
}

type reservation struct {
	Resources schema.Amount      `json:"resources,omitempty"`
	Queues    []schema.QueueName `json:"queues"`
}

type node struct {
	Name schema.NodeName `json:"name"`
	// State is a schema.NodeState, or "unavailable" for a ready node that takes no work.
	State string `json:"state"`
	// Note says why it is in that state, and Since from when, if that is on record.
	Note      string          `json:"note,omitempty"`
	Since     time.Time       `json:"since,omitzero"`
	Pool      schema.PoolName `json:"pool,omitempty"`
	Model     string          `json:"model,omitempty"`
	Simulated bool            `json:"simulated,omitempty"`
	// OlderAgent says that its agent lacks features of this release.
	OlderAgent bool               `json:"older_agent,omitempty"`
	GPUType    schema.GPUTypeName `json:"gpu_type,omitempty"`
	// Window is the first that has the node.
	Window *api.NodeWindow `json:"window,omitempty"`
	// GPUs holds positions in Cells.
	GPUs []int `json:"gpus"`
	// CPU is who has the node's cores.
	CPU []part `json:"cpu"`
}

type cell struct {
	Parts []part `json:"parts"`
	// Excluded says why the GPU is not handed out.
	Excluded string `json:"excluded,omitempty"`
	// Withheld stands for a GPU beyond what its node offers. Which ones those are is not fixed.
	Withheld bool `json:"withheld,omitempty"`
	// Unavailable marks any other GPU of a node that takes no work.
	Unavailable bool `json:"unavailable,omitempty"`
}

// part is what one queue has of something.
type part struct {
	Queue       schema.QueueName `json:"queue"`
	Thousandths schema.Quantity  `json:"thousandths"`
}

func newOverview(summary *view.Summary, takenAt time.Time, life time.Duration) overview {
	shown := overview{
		TakenAt: takenAt.UTC(), LifeMilliseconds: life.Milliseconds(), Status: summary.Status, Queues: newQueues(summary.Queues),
		Capacities: summary.Capacities, Reservations: map[schema.Address]reservation{},
	}
	nodes := make([]*view.NodeSummary, len(summary.Nodes))
	for index := range nodes {
		nodes[index] = &summary.Nodes[index]
	}
	slices.SortFunc(nodes, func(a, b *view.NodeSummary) int { return compareNaturally(a.Node.Name, b.Node.Name) })
	cells := cellSet{cells: []cell{}, positions: map[string]int{}}
	shown.Nodes = view.All(nodes, func(summary *view.NodeSummary) node { return newNode(summary, &cells) })
	shown.Cells, shown.Stocks = cells.cells, countStocks(summary.Spec, nodes)
	problems := findProblems(summary, nodes)
	shown.Problems, shown.ProblemCount = problems[:min(len(problems), maxProblems)], len(problems)
	for _, window := range summary.Status.Windows {
		if window.Address.Type == schema.ReservationBlock {
			booking := summary.Spec.Reservations[schema.WindowName(window.Address.Name)]
			shown.Reservations[window.Address] = reservation{booking.Resources, booking.Queues}
		}
	}
	return shown
}

func newNode(summary *view.NodeSummary, cells *cellSet) node {
	shown := node{
		Name: summary.Node.Name, State: stateOf(summary), Note: shorten(note(summary), maxNoteLength), Since: since(summary), Pool: summary.Pool,
		Model: shorten(summary.Attributes[schema.GPUModelAttribute], maxNoteLength), Simulated: summary.Node.Simulated, GPUs: []int{},
		OlderAgent: len(summary.Node.Lacks()) > 0, GPUType: summary.GPUType,
	}
	if len(summary.Windows) > 0 {
		shown.Window = &summary.Windows[0]
	}
	for _, gpu := range gpuCells(summary) {
		gpu.Unavailable = !takesWork(summary) && gpu.Excluded == "" && !gpu.Withheld
		shown.GPUs = append(shown.GPUs, cells.positionOf(gpu))
	}
	whole := max(summary.Offered[schema.CPU], summary.Allocated[schema.CPU], 1)
	shown.CPU = partsOf(summary.Tasks, func(task view.TaskSummary) schema.Quantity { return task.Resources[schema.CPU] })
	for index := range shown.CPU {
		shown.CPU[index].Thousandths = shown.CPU[index].Thousandths * schema.Whole / whole
	}
	return shown
}

func stateOf(summary *view.NodeSummary) string {
	if summary.State == schema.NodeReady && summary.Message != "" {
		return "unavailable"
	}
	return string(summary.State)
}

// takesWork reports whether a new task of any queue could start on a node now.
func takesWork(summary *view.NodeSummary) bool {
	isMaintained := slices.ContainsFunc(summary.Windows, func(window api.NodeWindow) bool {
		return window.HasBegun && window.Address.Type == schema.MaintenanceBlock
	})
	return summary.State == schema.NodeReady && summary.Message == "" && !isMaintained
}

// since returns when the cause that note names began, or zero if that is not on record.
func since(summary *view.NodeSummary) time.Time {
	if drain := summary.Node.Drain; drain != nil && !summary.Node.Lost {
		return drain.At
	}
	return summary.LostAt
}

// note gives the cause of a node's state. A drain is not why a node is lost.
func note(summary *view.NodeSummary) string {
	switch drain := summary.Node.Drain; {
	case summary.Node.Lost:
		return summary.LostCause
	case drain != nil:
		return cmp.Or(drain.Reason, "by "+string(drain.By))
	case summary.DeclaredDrain != "":
		return "by " + summary.DeclaredDrain
	default:
		return summary.Message
	}
}

func gpuCells(summary *view.NodeSummary) []cell {
	var cells []cell
	beyond := -summary.Offered[schema.GPU]
	for _, status := range summary.Devices {
		if status.Device.Type != schema.GPU {
			continue
		}
		gpu := cell{Parts: partsOf(summary.Tasks, func(task view.TaskSummary) schema.Quantity { return shareOf(task, status.Device.ID) })}
		if status.Excluded == "" {
			beyond += schema.Whole
		} else {
			gpu.Excluded = shorten(cmp.Or(status.Device.Reason, status.Excluded), maxNoteLength)
		}
		cells = append(cells, gpu)
	}
	for index := len(cells) - 1; index >= 0 && beyond > 0; index-- {
		if gpu := &cells[index]; gpu.Excluded == "" && len(gpu.Parts) == 0 {
			gpu.Withheld, beyond = true, beyond-schema.Whole
		}
	}
	return cells
}

func shareOf(task view.TaskSummary, gpu schema.DeviceID) schema.Quantity {
	if !slices.ContainsFunc(task.GPUs, func(slot schema.GPUSlot) bool { return slot.ID == gpu }) {
		return 0
	}
	return min(task.Resources[schema.GPU], schema.Whole)
}

// partsOf adds up what the tasks of each queue have, by the queue's name.
func partsOf(tasks []view.TaskSummary, has func(view.TaskSummary) schema.Quantity) []part {
	sums := map[schema.QueueName]schema.Quantity{}
	for _, task := range tasks {
		if quantity := has(task); quantity > 0 {
			sums[task.Queue] += quantity
		}
	}
	parts := make([]part, 0, len(sums))
	for _, queue := range slices.Sorted(maps.Keys(sums)) {
		parts = append(parts, part{queue, sums[queue]})
	}
	return parts
}

type cellSet struct {
	cells     []cell
	positions map[string]int
	key       []byte
}

func (s *cellSet) positionOf(gpu cell) int {
	s.key = strconv.AppendQuote(strconv.AppendBool(strconv.AppendBool(s.key[:0], gpu.Withheld), gpu.Unavailable), gpu.Excluded)
	for _, part := range gpu.Parts {
		s.key = strconv.AppendInt(strconv.AppendQuote(s.key, string(part.Queue)), int64(part.Thousandths), 10)
	}
	position, isKnown := s.positions[string(s.key)]
	if !isKnown {
		position, s.cells = len(s.cells), append(s.cells, gpu)
		s.positions[string(s.key)] = position
	}
	return position
}

// shorten keeps at most so many characters, and marks a cut.
func shorten(text string, most int) string {
	for offset := range text {
		if most--; most < 0 {
			return text[:offset] + "…"
		}
	}
	return text
}
