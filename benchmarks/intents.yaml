# All 150 intents of CLINC in ten tasks, with no task given. They are dealt out in alphabetical order.
#   bin/snakemake --cores 2 all_tables --configfile benchmarks/intents.yaml
run: [intents]

studies:
  intents: &intents
    recipe: gpt2_tiny
    methods: [nearest_embedding]
    settings: {eval_examples: 450}
    orders:
      ten: [intents1, intents2, intents3, intents4, intents5, intents6, intents7, intents8, intents9, intents10]

  # For out_of_scope.py.
  intents_validation: {<<: *intents, split: validation}

  # For without_task.py: 15 intents, drawn at random.
  three_months:
    recipe: gpt2_tiny
    methods: [er, pcgr_plus, nearest_embedding]
    settings: {buffer_offers: every_epoch}
    fwt: false
    orders: {three: [june, july, august]}

tasks:
  june: {base: clinc, labels: [book_flight, expiration_date, goodbye, insurance, travel_notification]}
  july: {base: clinc, labels: [bill_due, no, payday, vaccines, what_is_your_name]}
  august: {base: clinc, labels: [card_declined, flip_coin, pto_request_status, todo_list_update, traffic]}
  intents1:
    base: clinc
    labels: [accept_reservations, book_hotel, change_accent, credit_score, expiration_date, greeting,
      international_fees, meeting_schedule, order, pto_request_status, reset_settings, share_location, thank_you,
      transfer, weather]
  intents2:
    base: clinc
    labels: [account_blocked, calculator, change_ai_name, current_location, find_phone, how_busy, international_visa,
      min_payment, order_checks, pto_used, restaurant_reservation, shopping_list, time, translate,
      what_are_your_hobbies]
  intents3:
    base: clinc
    labels: [alarm, calendar, change_language, damaged_card, flight_status, how_old_are_you, jump_start, mpg,
      order_status, recipe, restaurant_reviews, shopping_list_update, timer, travel_alert, what_can_i_ask_you]
  intents4:
    base: clinc
    labels: [application_status, calendar_update, change_speed, date, flip_coin, improve_credit_score, last_maintenance,
      new_card, pay_bill, redeem_rewards, restaurant_suggestion, smart_home, timezone, travel_notification,
      what_is_your_name]
  intents5:
    base: clinc
    labels: [apr, calories, change_user_name, definition, food_last, income, lost_luggage, next_holiday, payday,
      reminder, rewards_balance, spelling, tire_change, travel_suggestion, what_song]
  intents6:
    base: clinc
    labels: [are_you_a_bot, cancel, change_volume, direct_deposit, freeze_account, ingredient_substitution, make_call,
      next_song, pin_change, reminder_update, roll_dice, spending_history, tire_pressure, uber, where_are_you_from]
  intents7:
    base: clinc
    labels: [balance, cancel_reservation, confirm_reservation, directions, fun_fact, ingredients_list, maybe, "no",
      play_music, repeat, rollover_401k, sync_device, todo_list, update_playlist, whisper_mode]
  intents8:
    base: clinc
    labels: [bill_balance, car_rental, cook_time, distance, gas, insurance, meal_suggestion, nutrition_info, plug_type,
      replacement_card_duration, routing, taxes, todo_list_update, user_name, who_do_you_work_for]
  intents9:
    base: clinc
    labels: [bill_due, card_declined, credit_limit, do_you_have_pets, gas_type, insurance_change, meaning_of_life,
      oil_change_how, pto_balance, report_fraud, schedule_maintenance, tell_joke, traffic, vaccines, who_made_you]
  intents10:
    base: clinc
    labels: [book_flight, carry_on, credit_limit_change, exchange_rate, goodbye, interest_rate, measurement_conversion,
      oil_change_when, pto_request, report_lost_card, schedule_meeting, text, transactions, w2, "yes"]
