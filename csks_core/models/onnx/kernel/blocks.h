/* What a quantised product reads: blocks of activations, and panels of weights. */

#pragma once

#include "vectors.h"

enum { BLOCK = 64, PANEL = 16, TILE = 4 }; /* inputs that share a scale; columns and rows that are done at once */
enum { PLANE_BYTES = BLOCK * PANEL / 2 };
enum { PANELS_A_TASK = 4 }; /* They stay in a core's cache while all of the rows pass. */

/* One block of one row of activations. */
typedef struct {
  int8_t codes[BLOCK];
  int32_t start; /* what its sums start from: see multiply256.h */
  float scale, sum;
} Block;

/* One block of a panel of weights, as `quantise.in_panels` lays it out. 8-bit weights have two planes, the high first. */
typedef struct {
  uint32_t scales[PANEL]; /* floats, whose last byte is the zero point */
  uint8_t planes[][BLOCK / 4][32]; /* 4 bits of 4 inputs of columns 0 to 7, under those of columns 8 to 15 */
} Weights;

/* Each panel of a task. Where the weights end, the last is given again. */
typedef const uint8_t *Panels[PANELS_A_TASK];
typedef float Totals[TILE][PANELS_A_TASK * PANEL];
