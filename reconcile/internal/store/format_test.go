package store

import (
	"reflect"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/schema"
	"github.com/clusterctl/clusterctl/schema/format"
)

func TestEveryStoredMemberHasAFormat(t *testing.T) {
	var stored []reflect.Type
	for _, record := range []any{
		aboutRecord{}, attachmentRecord{}, Authority{}, chargesRecord{}, countersRecord{}, GitSync{}, identityRecord{}, jobRecord{},
		journalRecord{}, Leader{}, ledgerRecord{}, liveRecord{}, Node{}, overflowRecord{}, Receipt{}, reservedRecord{}, sequenceRecord{}, taskRecord{},
		DisabledUser{}, eventsRecord{}, PageHead{}, pageIndex{}, pageAttachment{}, pinRecord{},
		Token{}, versionRecord{}, schema.Meter{}, schema.Mix{}, schema.Spec{},
	} {
		stored = append(stored, reflect.TypeOf(record))
	}
	if lines := format.Unlisted(stored...); len(lines) > 0 {
		t.Errorf("add to schema/format/%d.txt, or to the next if that one is released:\n%s", format.Newest, strings.Join(lines, "\n"))
	}
}
