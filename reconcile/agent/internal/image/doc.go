// Package image pulls container images, and keeps them unpacked on a node.
//
// Its directory is root's alone:
//
//	index.json          what is complete, and who has been allowed it
//	layers/DIGEST/      a layer: its files under numbers, and the list of its entries
//	trees/DIGEST/       an image's file system, whose files are hard links to those of its layers
//	uses/ATTEMPT/NAME/  the scratch folder of one container, which keeps its image from being dropped
//	trash/              what is half made, or waits to be deleted
//
// No name from an archive is used as a path until the tree is built, and that happens with the tree
// as the root directory. So no entry can reach outside it. With one tree for each image, a container
// needs only one lower layer, however many the image has.
//
// A digest is no secret, so knowing one gives no right to what it stands for. A user gets a cached
// layer only after showing that they could have fetched it: see Pull.obtainLayer.
package image
