"""The ball and the court, in metres, by the ITF rules."""

BALL_DIAMETER_M = 0.066
LENGTH_M = 23.77
NET_X_M = LENGTH_M / 2
SERVICE_LINE_M = 6.40  # from the net
SINGLES_HALF_WIDTH_M = 4.115
DOUBLES_HALF_WIDTH_M = 5.485
LINE_M = 0.05  # every length above runs to a line's outer edge
POST_Y_M = DOUBLES_HALF_WIDTH_M + 0.914
FURTHEST_X_M = LENGTH_M + 2.0  # few shots start further back, and those soon come nearer
REACH_M = 3.4  # no racket strikes a higher ball
NEXT_SIDELINE_Y_M = DOUBLES_HALF_WIDTH_M + 3.6  # courts are seldom built closer
_NEAR_M, _FAR_M = NET_X_M - SERVICE_LINE_M, NET_X_M + SERVICE_LINE_M
OUTLINES_M = [  # for drawing the court from above
    [(start, -half), (end, -half), (end, half), (start, half), (start, -half)]
    for start, end, half in (
        (0, LENGTH_M, DOUBLES_HALF_WIDTH_M),
        (0, LENGTH_M, SINGLES_HALF_WIDTH_M),
        (_NEAR_M, _FAR_M, SINGLES_HALF_WIDTH_M),
        (_NEAR_M, _FAR_M, 0),
        (NET_X_M, NET_X_M, POST_Y_M),
    )
]
SIZES_M = {"length_m": LENGTH_M, "net_x_m": NET_X_M, "outlines_m": OUTLINES_M}  # for the pages


def net_height_m(y_m: float) -> float:
    return 0.914 + (1.07 - 0.914) * abs(y_m) / POST_Y_M
