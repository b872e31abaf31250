# The shipped orders. A study uses one by its name: `orders: {similar_0: similar_0}`.
orders:
  # PCGR, Table 6.
  similar_0:
    [rnnlg_tv, tm20_music_nlg, tm20_flight_nlg, tm20_sport_nlg, e2enlg, tm20_restaurant_nlg, rnnlg_hotel,
     rnnlg_laptop, tm19_movie_nlg, rnnlg_restaurant, sgd_events_nlg, tm20_hotel_nlg]
  similar_1:
    [tm20_music_nlg, sgd_events_nlg, e2enlg, rnnlg_restaurant, rnnlg_hotel, tm20_sport_nlg, rnnlg_laptop, rnnlg_tv,
     tm20_restaurant_nlg, tm20_hotel_nlg, tm19_movie_nlg, tm20_flight_nlg]
  similar_2:
    [rnnlg_laptop, sgd_events_nlg, e2enlg, rnnlg_restaurant, tm20_sport_nlg, rnnlg_hotel, tm20_restaurant_nlg,
     rnnlg_tv, tm19_movie_nlg, tm20_flight_nlg, tm20_hotel_nlg, tm20_music_nlg]
  similar_3:
    [tm20_flight_nlg, tm20_sport_nlg, e2enlg, tm20_hotel_nlg, sgd_events_nlg, tm19_movie_nlg, rnnlg_restaurant,
     tm20_restaurant_nlg, rnnlg_tv, rnnlg_hotel, tm20_music_nlg, rnnlg_laptop]
  dissimilar_0:
    [top_split2, WikiSQL, tm20_sport_nlg, dstc8, clinc, e2enlg, banking, atis_slot, rnnlg_laptop, mit_movie_eng, srl,
     sgd_events_nlg]
  dissimilar_1:
    [dstc8, tm20_sport_nlg, banking, top_split2, e2enlg, atis_slot, mit_movie_eng, sgd_events_nlg, clinc,
     rnnlg_laptop, WikiSQL, srl]
  dissimilar_2:
    [atis_slot, banking, sgd_events_nlg, tm20_sport_nlg, e2enlg, WikiSQL, srl, top_split2, clinc, mit_movie_eng,
     rnnlg_laptop, dstc8]
  dissimilar_3:
    [WikiSQL, dstc8, srl, atis_slot, top_split2, e2enlg, tm20_sport_nlg, banking, mit_movie_eng, rnnlg_laptop, clinc,
     sgd_events_nlg]

  # PDR. Each seed has its own shuffle. The paper does not size the warm start: 50 classes is the field's custom.
  cold5: {tasks: 5}
  cold10: {tasks: 10}
  cold20: {tasks: 20}
  warm5: {first: 50, then: 5}
  warm10: {first: 50, then: 10}
  # The one class order of LDC's, APR's and most other code.
  cold5_1993: {tasks: 5, shuffle: 1993}
  cold10_1993: {tasks: 10, shuffle: 1993}
  cold20_1993: {tasks: 20, shuffle: 1993}
  warm5_1993: {first: 50, then: 5, shuffle: 1993}
  warm10_1993: {first: 50, then: 10, shuffle: 1993}
