package schema

import (
	"strings"
	"testing"
)

func TestImageReferences(t *testing.T) {
	digest := "sha256:" + strings.Repeat("0a", 32)
	for ref, isValid := range map[string]bool{
		"ubuntu": true, "nvcr.io/nvidia/pytorch:25.01-py3": true, "localhost:5000/lab/train:v1@" + digest: true, "oci:/images/my train:v1": true,
		"oci:/images@" + digest: true, "oci:images": false, "Ubuntu": false, "docker://ubuntu": false, "ubuntu@sha256:0a": false,
		"ann:secret@ghcr.io/lab/train": false, "ubuntu\n": false, "oci:/a@sha256:../../x": false,
	} {
		if err := ImageRef(ref).Check(); (err == nil) != isValid || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", ref, err)
		}
	}
	ref := ImageRef("oci:/images/train:v1@" + digest)
	if folder, tag, _ := ref.Layout(); folder != "/images/train" || tag != "v1" || string(ref.Digest()) != digest {
		t.Errorf("%s has the folder %s, the tag %s and the digest %s", ref, folder, tag, ref.Digest())
	}
}
